base: {'*': [app, computed]}
