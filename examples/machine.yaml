# One instance on Alibaba Cloud ECS. Fill in the access key and the IDs from your account.
# On a cluster without OpenShift's Machine CRD, first run: metalflow crds --machine | kubectl apply -f -
apiVersion: v1
kind: Secret
metadata:
  name: alibabacloud-credentials
stringData:
  credentials: |
    [default]
    type = access_key
    access_key_id = YOUR-KEY-ID
    access_key_secret = YOUR-KEY-SECRET
---
apiVersion: v1
kind: Secret
metadata:
  name: cloud-init
stringData:
  userData: |
    #cloud-config
    disable_root: false
    ssh_authorized_keys:
      - ssh-ed25519 YOUR-PUBLIC-KEY
---
apiVersion: machine.openshift.io/v1beta1
kind: Machine
metadata:
  name: cloud-0
  labels:
    machine.openshift.io/cluster-api-cluster: edge-01
spec:
  providerSpec:
    value:
      apiVersion: machine.openshift.io/v1
      kind: AlibabaCloudMachineProviderConfig
      regionId: cn-hangzhou
      instanceType: ecs.g6.large
      imageId: m-linux
      resourceGroup: { type: ID, id: rg-main }
      securityGroups:
        - { type: Name, name: nodes }
      vSwitch: { type: ID, id: vsw-a }
      systemDisk: { category: cloud_essd, size: 80 }
      dataDisk:
        - { category: cloud_essd, size: 200, diskPreservation: PreserveDisk }
      tag:
        - { key: team, value: platform }
      credentialsSecret: { name: alibabacloud-credentials }
      userDataSecret: { name: cloud-init }
