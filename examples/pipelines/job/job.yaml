# Applies the HCL in the ConfigMap poolform-config from inside the cluster. It needs deploy/rbac.yaml.
#
# The drain that this pod starts will evict it. It then stops at a safe point,
# and the next pod finishes the apply from the journal.
apiVersion: batch/v1
kind: Job
metadata:
  name: poolform-apply
  namespace: poolform-system
spec:
  backoffLimit: 3
  podFailurePolicy:
    rules:
      - action: Ignore # an eviction is no failure
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailJob # a finding or a guard needs a person
        onExitCodes: {operator: In, values: [3]}
  template:
    spec:
      serviceAccountName: poolform-apply
      restartPolicy: Never
      terminationGracePeriodSeconds: 90
      containers:
        - name: poolform
          image: registry.example.com/poolform:0.1.0
          args: [-C, /input, apply, --auto-approve]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: input, mountPath: /input, readOnly: true}
      volumes:
        - name: input
          configMap: {name: poolform-config}
