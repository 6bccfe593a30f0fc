# The ConfigMap svcbridge-consul holds the CONSUL_* variables. The keys of the
# Secret of that name, such as a token and a CA, appear in /etc/svcbridge/consul.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: svcbridge
  namespace: svcbridge
spec:
  template:
    spec:
      containers:
        - name: svcbridge
          envFrom:
            - configMapRef: {name: svcbridge-consul, optional: true}
          volumeMounts:
            - name: consul
              mountPath: /etc/svcbridge/consul
              readOnly: true
      volumes:
        - name: consul
          secret:
            secretName: svcbridge-consul
            optional: true
