first:
  note.kept:
    - name: {{ pillar.folder }}/first
    - text: "{{ salt['pack.double'](2) }}"
    - colour: red
    - order: 1
second:
  note.through:
    - name: {{ pillar.folder }}/second
    - mode: "0640"
    - require: [first]
watcher:
  note.plain:
    - watch: [first]
guarded:
  note.kept:
    - name: {{ pillar.folder }}/never
    - unless: [{fun: pack.double, args: [1]}]
called:
  module.run:
    - pack.double: [21]
