---
- name: Take the hops, and show the plan even if something blocks it
  block:
    - name: Move the control plane, the node groups and the add-ons
      eks_upgrade:
        options: "{{ __eks.upgrade }}"
      register: __eks_upgrade
  always:
    - name: Show the plan
      ansible.builtin.debug:
        msg: "{{ lookup('ansible.builtin.template', 'hops.j2') }}"
      when: __eks_upgrade.plan is defined
