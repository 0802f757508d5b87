apiVersion: batch/v1
kind: Job
metadata:
  name: poolform-check
  namespace: poolform-system
  annotations:
    argocd.argoproj.io/hook: PreSync
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: poolform-plan
      restartPolicy: Never
      containers:
        - name: poolform
          image: registry.example.com/poolform:0.1.0
          # Raise the limit in the commit that is meant to reboot.
          args: [plan, -f, /input, --max-reboots, "0"]
          volumeMounts:
            - {name: input, mountPath: /input, readOnly: true}
      volumes:
        - name: input
          configMap: {name: poolform-check}
