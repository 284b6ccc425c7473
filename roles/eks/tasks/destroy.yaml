---
- name: Prepare the teardown
  ansible.builtin.import_tasks: preflight.yaml
  vars:
    __eks_playbook: destroy

- name: Confirm the teardown
  ansible.builtin.import_tasks: confirm.yaml

- name: Remove what is ours
  when: __eks.doomed | length > 0
  block:
    - name: Remove the node groups
      eks_nodegroup_set:
        options: "{{ __eks.nodegroups }}"

    - name: Undo our Windows settings
      eks_windows_enable:
        options: "{{ __eks.windows }}"
      when: __eks.windows is defined

    - name: Remove the control plane
      eks_cluster:
        options: "{{ __eks.cluster }}"
      when: __eks.cluster is defined

    - name: Remove the kubeconfig entry
      eks_kubeconfig:
        options: "{{ __eks.kubeconfig }}"
      when: __eks.kubeconfig is defined

    - name: Remove the network
      eks_network:
        options: "{{ __eks.network }}"

    - name: Remove the IAM roles
      eks_iam_role:
        options: "{{ __eks_role }}"
      loop: "{{ __eks.roles }}"
      loop_control:
        loop_var: __eks_role
        label: "{{ __eks_role.purpose }}"

- name: Say what was left
  ansible.builtin.debug:
    msg: "Left {{ __eks.where }}, which Windlass did not make."
  when: __eks.borrowed
