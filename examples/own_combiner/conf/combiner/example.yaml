_target_: example.Example
power: 2.0
