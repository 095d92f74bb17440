/**
 * A chart that stands in for Cilium, whose images the lab lacks: one DaemonSet sets up each node's pod network, and
 * another is the Service proxy, which finds the API by the chart's values. Each node's pods get the range that its
 * address ends in. Its hooks take a few seconds, so that a worker can be killed inside Helm.
 */
export const NETWORK_CHART = {
  'values.yaml': 'note: first\n',
  'templates/network.yaml': `
apiVersion: v1
kind: Secret
metadata: { name: network }
stringData: { token: {{ required "token is required" .Values.token | quote }} }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: network }
spec:
  selector: { matchLabels: { app: network } }
  template:
    metadata: { labels: { app: network, note: {{ .Values.note }} } }
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      tolerations: [{ operator: Exists }]
      volumes: [{ name: cni, hostPath: { path: /etc/cni/net.d } }]
      containers:
        - name: network
          image: {{ .Values.image }}
          securityContext: { capabilities: { add: [NET_ADMIN] } }
          env: [{ name: IP, valueFrom: { fieldRef: { fieldPath: status.hostIP } } }]
          volumeMounts: [{ name: cni, mountPath: /cni }]
          readinessProbe: { exec: { command: [test, -e, /tmp/ready] }, periodSeconds: 2, initialDelaySeconds: 6 }
          command:
            - sh
            - -ec
            - |
              for last in $(seq 11 20); do
                [ $last = \${IP##*.} ] || ip route replace 10.244.$last.0/24 via \${IP%.*}.$last
              done
              echo '{"cniVersion": "1.0.0", "name": "chart", "plugins": [{"type": "bridge", "bridge": "cni0",
                "isDefaultGateway": true, "hairpinMode": true,
                "ipam": {"type": "host-local", "subnet": "10.244.'\${IP##*.}'.0/24"}}]}' >/cni/draft
              mv /cni/draft /cni/10-chart.conflist
              touch /tmp/ready
              exec sleep 100000`,
  'templates/proxy.yaml': `
apiVersion: v1
kind: ServiceAccount
metadata: { name: proxy }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: proxy }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:node-proxier' }
subjects: [{ kind: ServiceAccount, name: proxy, namespace: {{ .Release.Namespace }} }]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: proxy }
spec:
  selector: { matchLabels: { app: proxy } }
  template:
    metadata: { labels: { app: proxy } }
    spec:
      hostNetwork: true
      serviceAccountName: proxy
      tolerations: [{ operator: Exists }]
      containers:
        - name: proxy
          image: {{ .Values.proxyImage }}
          securityContext: { privileged: true }
          command: [kube-proxy, --conntrack-max-per-core=0, '--hostname-override=$(NODE)', --cluster-cidr={{ .Values.pods }}]
          env:
            - { name: NODE, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
            - { name: KUBERNETES_SERVICE_HOST, value: {{ .Values.host | quote }} }
            - { name: KUBERNETES_SERVICE_PORT, value: {{ .Values.port | quote }} }`,
  'templates/hook.yaml': `
apiVersion: batch/v1
kind: Job
metadata: { name: hook, annotations: { helm.sh/hook: 'pre-install,pre-upgrade,pre-rollback' } }
spec:
  template:
    spec:
      hostNetwork: true
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      tolerations: [{ operator: Exists }]
      containers: [{ name: hook, image: {{ .Values.hookImage }}, command: [sleep, '3'] }]`,
};
