base:
  'db*': [change]
  'web*': [same]
