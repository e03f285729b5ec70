wait:
  salt.wait_for_event:
    - name: 'never/*'
    - id_list: [web1]
    - timeout: 1

after:
  salt.state:
    - tgt: db1
    - sls: same
    - require: [{salt: wait}]
