state:
  salt.state:
    - tgt: nobody*
    - sls: same

not expected:
  salt.state:
    - tgt: nobody*
    - sls: same
    - expect_minions: False

function:
  salt.function:
    - name: test.ping
    - tgt: nobody*
