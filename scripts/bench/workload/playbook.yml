# states/site.sls in Ansible's language.
- hosts: all
  gather_facts: true
  vars:
    apps: [0, 1, 2, 3, 4]
  tasks:
    - apt: { name: "{{ item }}" }
      loop: [sudo, procps, ca-certificates, openssh-server, tar]
    - user: { name: "app{{ item }}", shell: /bin/sh }
      loop: "{{ apps }}"
    - file: { path: "/srv/app{{ item }}", state: directory, owner: "app{{ item }}", mode: "0755" }
      loop: "{{ apps }}"
    - command: { cmd: "touch /srv/app{{ item }}/ready", creates: "/srv/app{{ item }}/ready" }
      loop: "{{ apps }}"
    - template: { src: app.conf.j2, dest: "/srv/app{{ item.0 }}/{{ item.1 }}.conf", mode: "0644" }
      loop: "{{ apps | product(range(6)) | list }}"
