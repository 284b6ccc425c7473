#!/bin/sh
# What `make demo` shows, on the sample inventory. It runs inside the sandbox.
set -eu
: "${WINDLASS_SANDBOX:?run this with make demo, or it would build in a real account}"

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

show ansible-playbook playbooks/build_eks.yaml
show kubectl get nodes -o wide
show ansible-playbook playbooks/build_eks.yaml
show ansible-playbook playbooks/sample_iis.yaml
show ansible-playbook playbooks/doctor_eks.yaml
show ansible-playbook playbooks/sample_iis.yaml -e eks_sample_state=absent
show ansible-playbook playbooks/destroy_eks.yaml -e eks_confirm=demo
