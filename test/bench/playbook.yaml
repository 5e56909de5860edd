# What a bootstrap does, in Ansible: a key for each host, four files, the script, and the clean-up.
- hosts: all
  gather_facts: false
  vars:
    key: '{{ inventory_dir }}/{{ inventory_hostname }}.pem'
    accepted: '{{ inventory_dir }}/pki_dir/minions'
    uploads: /tmp/.saltcloud-ansible
  tasks:
    - delegate_to: localhost
      shell: >-
        mkdir -p {{ accepted }} && openssl genrsa -out {{ key }} 2048 &&
        openssl rsa -in {{ key }} -pubout -out {{ accepted }}/{{ inventory_hostname }}
    - file: { path: '{{ uploads }}', state: directory, mode: '700' }
    - copy: { src: '{{ key }}', dest: '{{ uploads }}/minion.pem', mode: '600' }
    - copy: { src: '{{ accepted }}/{{ inventory_hostname }}', dest: '{{ uploads }}/minion.pub' }
    - copy: { content: "master: salt\nid: {{ inventory_hostname }}\n", dest: '{{ uploads }}/minion' }
    - copy: { src: '{{ inventory_dir }}/trivial', dest: '{{ uploads }}/deploy.sh' }
    - command: sh {{ uploads }}/deploy.sh
    - file: { path: '{{ uploads }}', state: absent }
