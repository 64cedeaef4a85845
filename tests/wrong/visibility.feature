Feature: Untrue claims about pending Workloads

  Background:
    Given a queue "team" with 0 cpu
    And these Jobs are submitted to "team":
      | name | priority |
      | low  | 1        |
      | high | 2        |
    Then the visibility API lists for ClusterQueue "team":
      | name |
      | high |
      | low  |

  @id.wrong.listed-order
  Scenario: The order is reversed
    Then within 1 second, the visibility API lists for ClusterQueue "team":
      | name |
      | low  |
      | high |

  @id.wrong.listed-position
  Scenario: A window is said to count from its own start
    Then within 1 second, the visibility API lists for LocalQueue "team" with "offset=1":
      | name | position |
      | low  | 0        |

  @id.wrong.listed-nothing
  Scenario: The queue is said to be empty
    Then within 1 second, the visibility API lists nothing for ClusterQueue "team"

  @id.wrong.listing-refused
  Scenario: The administrator is said to be refused
    Then within 1 second, the visibility API refuses ClusterQueue "team" as forbidden
