echo:
  salt.function:
    - name: test.echo
    - tgt: db1
    - kwarg: {text: hello}

test.ping:
  salt.function:
    - tgt: db1

command:
  salt.function:
    - name: cmd.run
    - tgt: db1
    - arg: [echo out]

exit code:
  salt.function:
    - name: cmd.run
    - tgt: db1
    - arg: ['echo bad; exit 3']

returns false:
  salt.function:
    - name: test.false
    - tgt: db1

false but named:
  salt.function:
    - name: test.false
    - tgt: db1
    - fail_minions: [db1]
