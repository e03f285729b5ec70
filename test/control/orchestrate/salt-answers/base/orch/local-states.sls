note:
  test.succeed_with_changes

after:
  salt.state:
    - tgt: db1
    - sls: same
    - onchanges: [{test: note}]

stop:
  test.fail_without_changes:
    - name: on purpose
