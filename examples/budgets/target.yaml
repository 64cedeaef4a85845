# The reference controller, which claims the example's own capability here.
formatVersion: 1
name: reference
capabilities: [budgets]
