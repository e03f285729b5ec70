{% from 'map.jinja' import home %}

motd:
  file.managed:
    - name: {{ (home ~ '/etc/motd') | json }}
    - source: salt://common/motd.jinja
    - template: jinja
    - mode: '0644'
    - makedirs: True
