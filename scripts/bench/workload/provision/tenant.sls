{% from 'map.jinja' import home %}

{% for number in range(30) %}
setting-{{ number }}:
  file.managed:
    - name: {{ (home ~ '/app/' ~ number ~ '.conf') | json }}
    - source: salt://tenant.conf.jinja
    - template: jinja
    - context:
        number: {{ number }}
    - mode: '0644'
    - makedirs: True
{% endfor %}
