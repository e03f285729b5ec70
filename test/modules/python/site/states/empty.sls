empty: test.nop
