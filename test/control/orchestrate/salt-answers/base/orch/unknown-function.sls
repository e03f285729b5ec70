first:
  salt.function:
    - name: test.ping
    - tgt: db1

unknown:
  salt.function:
    - name: nothing.here
    - tgt: db1
