{% set app = salt['pillar.get']('app') %}
{% set ports = salt['tools.extend'](app) %}
{% do ports.append(8443) %}
shown:
  test.nop:
    - app: {{ app | json }}
    - pillar: {{ salt['pillar.get']('app:seen') }}
    - counts: [{{ salt.tools.count() }}, {{ salt['tools.count']() }}]
    - known: [{{ 'off.on' in salt }}, {{ salt['off.on'] is defined }}, {{ 'kit.count' in salt }}, {{ 'tools.list' in salt }}]
    - grains: {{ [grains.rack, grains.family, grains.has_sh, grains.sizes, grains.get('never')] | json }}
