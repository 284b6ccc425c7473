---
# For ansible-builder, after `make dist`. The modules need no Python package, AWS CLI or kubectl.
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core~=2.20.0
  ansible_runner:
    package_pip: ansible-runner
  galaxy:
    collections:
      - name: dist/windlass-eks-0.1.0.tar.gz
        type: file
  system:
    - openssh-clients # for a bastion
additional_build_files:
  - src: dist/windlass-eks-0.1.0.tar.gz
    dest: dist
