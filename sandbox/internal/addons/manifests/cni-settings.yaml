apiVersion: v1
kind: ConfigMap
metadata: {name: amazon-vpc-cni, namespace: kube-system, labels: {k8s-app: aws-node}}
data:
  enable-windows-ipam: {{.Value "enableWindowsIpam" "false" | printf "%q"}}
  enable-windows-prefix-delegation: {{.Value "enableWindowsPrefixDelegation" "false" | printf "%q"}}
  enable-network-policy-controller: {{.Value "enableNetworkPolicy" "false" | printf "%q"}}
  warm-ip-target: "{{.Value "warmWindowsIPTarget" "1"}}"
  minimum-ip-target: "{{.Value "minimumWindowsIPTarget" "3"}}"
  warm-prefix-target: "{{.Value "warmWindowsPrefixTarget" "0"}}"
  branch-eni-cooldown: "{{.Value "branchENICooldown" "60"}}"
