apiVersion: v1
kind: Service
metadata:
  name: svcbridge-metrics
  namespace: svcbridge
spec:
  selector:
    app.kubernetes.io/name: svcbridge
  ports:
    - name: http
      port: 8080
      targetPort: http
