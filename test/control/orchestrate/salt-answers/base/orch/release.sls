web:
  salt.state:
    - tgt: web*
    - sls: change
    - require: [{salt: database}]

database:
  salt.state:
    - tgt: db1
    - sls: [change, same]

ping:
  salt.function:
    - name: test.ping
    - tgt: web*
    - require: [{salt: web}]
