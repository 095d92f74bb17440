# Three servers, installed by the KUD Job. It needs the KUD image on the management cluster, and the hosts' key:
#   kubectl create secret generic ssh-key-secret --from-file=id_rsa=$HOME/.ssh/id_ed25519
apiVersion: bpa.akraino.org/v1alpha1
kind: Provisioning
metadata:
  name: rack-7
spec:
  masters:
    - cp-1: { mac-address: '52:54:00:aa:07:01' }
  workers:
    - w-1: { mac-address: '52:54:00:aa:07:02' }
    # Any free BareMetalHost of this rack that is big enough.
    - w-2: { selector: { rack: r7 }, cpu: 16, memory: 64Gi }
  kud:
    verifyHosts: true
