# What `kubectl kustomize manifests` printed at the release.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/name: svcbridge
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
  name: svcbridge
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: svcbridge
  name: svcbridge
  namespace: svcbridge
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: svcbridge
  name: svcbridge-election
  namespace: svcbridge
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - svcbridge-default
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: svcbridge
rules:
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - ""
  resources:
  - endpoints
  verbs:
  - delete
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
- apiGroups:
  - networking.k8s.io
  resources:
  - servicecidrs
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: svcbridge
  name: svcbridge-election
  namespace: svcbridge
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: svcbridge-election
subjects:
- kind: ServiceAccount
  name: svcbridge
  namespace: svcbridge
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: svcbridge
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: svcbridge
subjects:
- kind: ServiceAccount
  name: svcbridge
  namespace: svcbridge
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: svcbridge
  name: svcbridge-metrics
  namespace: svcbridge
spec:
  ports:
  - name: http
    port: 8080
    targetPort: http
  selector:
    app.kubernetes.io/name: svcbridge
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: svcbridge
  name: svcbridge
  namespace: svcbridge
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: svcbridge
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      annotations:
        prometheus.io/path: /metrics
        prometheus.io/port: "8080"
        prometheus.io/scrape: "true"
      labels:
        app.kubernetes.io/name: svcbridge
    spec:
      containers:
      - args:
        - run
        - --controllers=mirror
        - --remote-kubeconfig-dir=/etc/svcbridge/remotes
        env:
        - name: GOMEMLIMIT
          valueFrom:
            resourceFieldRef:
              resource: limits.memory
        image: ghcr.io/svcbridge/svcbridge:dev
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: http
          timeoutSeconds: 5
        name: svcbridge
        ports:
        - containerPort: 8080
          name: http
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 100m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /etc/svcbridge/remotes
          name: remotes
          readOnly: true
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: svcbridge
      terminationGracePeriodSeconds: 20
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: svcbridge
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: remotes
        secret:
          optional: true
          secretName: svcbridge-remotes
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/name: svcbridge
  name: svcbridge
  namespace: svcbridge
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: svcbridge
  unhealthyPodEvictionPolicy: AlwaysAllow
