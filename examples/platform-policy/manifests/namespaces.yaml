apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels: {example.com/team: a}
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-b
  labels: {example.com/team: b}
