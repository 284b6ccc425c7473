# amazon.aws, community.aws and kubernetes.core, for the tests that compare us with them. `make peer` installs it into .peer/.
name: windlass-peer
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - ansible=13.4.0
  - ansible-core=2.20.3
  - boto3=1.42.70
  - python-kubernetes=34.1.0
