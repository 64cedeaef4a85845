@slow
Feature: Jobs made by a CronJob
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/run_cronjobs/

  @id.cron-jobs.queued
  Scenario: A scheduled Job waits for quota like any other
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | first |
    When this is created:
      """
      kind: CronJob
      metadata:
        name: nightly
      spec:
        schedule: "* * * * *"
        concurrencyPolicy: Forbid
        jobTemplate:
          metadata:
            labels:
              kueue.x-k8s.io/queue-name: team
          spec:
            template:
              spec:
                restartPolicy: Never
                containers:
                  - {name: main, image: pause, resources: {requests: {cpu: 1}}}
      """
    Then within 90 seconds, LocalQueue "team" has:
      | status.pendingWorkloads | 1 |
    And the Job of "nightly" has:
      | spec.suspend | true |
    When Job "first" succeeds
    Then the Job of "nightly" has:
      | spec.suspend | false |
      | status.ready | 1     |
