# What the sandbox, the tests and the linters run. `make tools` installs it into .tools/.
name: windlass
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - ansible-core=2.20.3
  - ansible-lint=26.3.0
  - cfn-lint=1.47.1
  - etcd=3.4.16
  - golangci-lint=2.12.2
  - kubernetes-client=1.34.3
  - kubernetes-server=1.34.3
  - moto=5.1.22
  - mypy=1.20.0
  - powershell=7.6.6
  - ruff=0.15.9
