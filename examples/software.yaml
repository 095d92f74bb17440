# Debian packages for the hosts of the cluster edge-01. They are installed once that cluster is Ready.
apiVersion: bpa.akraino.org/v1alpha1
kind: Software
metadata:
  name: edge-01-tools
  labels:
    cluster: edge-01
spec:
  masterSoftware:
    - htop
    - jq
    - telnet: { state: absent }
  workerSoftware:
    - curl
    - tmux: { version: '3.3a-3' } # as in Debian 12
  recheck: 1h
