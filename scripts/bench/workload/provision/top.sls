base:
  '*':
    - common
  'web*':
    - web
  'tenant*':
    - tenant
