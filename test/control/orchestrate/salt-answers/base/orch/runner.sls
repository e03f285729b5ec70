accepted:
  salt.runner:
    - name: manage.up
    - tgt: web*
