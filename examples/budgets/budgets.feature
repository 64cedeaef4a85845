@needs.budgets
Feature: Budgets
  These scenarios mix the steps of main.rs with built-in ones. The built-in steps work on a Budget too.

  @id.budgets.raised
  Scenario: Raising a budget admits a waiting Job
    Given a queue "team" with 0 cpu
    And a budget "research" of 1 cpu
    And budget "research" is applied to queue "team"
    And these Jobs run in "team":
      | name  |
      | first |
    When Job "second" is submitted to "team"
    Then Job "second" waits
    And queue "team" has 1 waiting Workload
    When Budget "research" is changed:
      | spec.cpu | 2 |
    And budget "research" is applied to queue "team"
    Then Job "second" runs 1 pod
    And from now on, queue "team" uses all of budget "research"
    And Budget "research" has:
      | spec.cpu | 2 |
