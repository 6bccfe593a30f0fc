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
          volumeMounts:
            - name: remotes
              mountPath: /etc/svcbridge/remotes
              readOnly: true
            - name: hub
              mountPath: /etc/svcbridge/hub
              readOnly: true
      volumes:
        - name: remotes
          secret:
            secretName: svcbridge-remotes
            optional: true
        - name: hub
          secret:
            secretName: svcbridge-hub
            optional: true
