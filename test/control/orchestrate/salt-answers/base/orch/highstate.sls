all:
  salt.state:
    - tgt: 'db1,web1'
    - highstate: True
    - tgt_type: list

nothing asked:
  salt.state:
    - tgt: db1

missing:
  salt.state:
    - tgt: db1
    - sls: nowhere
