Feature: Watches that lag
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/jobs/

  @id.lagging-watches.deleted-job
  Scenario: A deleted Job gets no new Workload while its watch is behind
    Given a queue "team" with 0 cpu
    When Job "train" is submitted to "team"
    Then Job "train" waits
    When the implementation's watch of "jobs" lags
    And Job "train" is deleted
    Then for 1 second, the Workload of "train" does not exist
