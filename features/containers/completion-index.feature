@containers
Feature: What a real container sees
  Promised by https://kubernetes.io/docs/concepts/workloads/controllers/job/#completion-mode

  @id.containers.completion-index
  Scenario: Each pod of an admitted Indexed Job sees its own JOB_COMPLETION_INDEX
    Given a queue "team" with 1 cpu
    When this is created:
      """
      kind: Job
      metadata:
        name: train
        labels: {kueue.x-k8s.io/queue-name: team}
      spec:
        completionMode: Indexed
        completions: 3
        parallelism: 3
        backoffLimit: 0
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: main
                image: none
                command: [sh, -c, 'printf "index-%s" "$JOB_COMPLETION_INDEX" > /dev/termination-log']
                resources: {requests: {cpu: 100m}}
      """
    Then within 2 minutes, the Workload of "train" has the condition Finished=True/Succeeded
    And pod 0 of "train" has:
      | status.containerStatuses[main].state.terminated.message | index-0 |
    And pod 1 of "train" has:
      | status.containerStatuses[main].state.terminated.message | index-1 |
    And pod 2 of "train" has:
      | status.containerStatuses[main].state.terminated.message | index-2 |
