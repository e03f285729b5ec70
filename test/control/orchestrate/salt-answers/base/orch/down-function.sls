default:
  salt.function:
    - name: test.ping
    - tgt: 'db1,down1'
    - tgt_type: list
    - timeout: 3

expected:
  salt.function:
    - name: test.ping
    - tgt: 'db1,down1'
    - tgt_type: list
    - expect_minions: True
    - timeout: 3

named:
  salt.function:
    - name: test.ping
    - tgt: 'db1,down1'
    - tgt_type: list
    - expect_minions: True
    - fail_minions: [down1]
    - timeout: 3
