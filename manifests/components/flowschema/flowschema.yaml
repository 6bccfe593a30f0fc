# Without this, all of the daemon's requests are one flow of the level workload-low.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: svcbridge-election
spec:
  priorityLevelConfiguration:
    name: leader-election
  # After Kubernetes' own schemas for elections, and before service-accounts at 9000.
  matchingPrecedence: 250
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: svcbridge, namespace: svcbridge}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [svcbridge]
          verbs: [get, create, update]
