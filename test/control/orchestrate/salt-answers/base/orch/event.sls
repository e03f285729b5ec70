wait:
  salt.wait_for_event:
    - name: 'app/*/ready'
    - id_list: [web1, web2]
    - event_id: host
    - timeout: 60

after:
  salt.state:
    - tgt: db1
    - sls: same
    - require: [{salt: wait}]
