{% from 'map.jinja' import home %}

front-page:
  file.managed:
    - name: {{ (home ~ '/www/index.html') | json }}
    - contents: <h1>Hello from {{ grains['id'] }}</h1>
    - makedirs: True

note-deploy:
  cmd.run:
    - name: date >> deploys.log
    - cwd: {{ home | json }}
    - onchanges:
      - file: front-page
