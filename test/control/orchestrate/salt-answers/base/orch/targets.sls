list:
  salt.state:
    - tgt: [web2, db1]
    - sls: same
    - tgt_type: list

grain:
  salt.state:
    - tgt: 'role:db'
    - sls: same
    - tgt_type: grain

compound:
  salt.state:
    - tgt: web* and not web1
    - sls: same
    - tgt_type: compound

pcre:
  salt.state:
    - tgt: 'web[1]'
    - sls: same
    - tgt_type: pcre
