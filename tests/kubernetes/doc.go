// Package kubernetes tests deploy/kubernetes.yml without Kubernetes. It is a module of its own, so that shardd does not
// depend on Kubernetes' types, and it knows shardd only as an image.
//
// `make manifests` decodes the file strictly, and checks that its parts fit together. `make kubernetes` also plays the
// parts of the kubelet, the StatefulSet's controller, the cluster's DNS and the Service, with pods as Docker containers.
// It takes all that it can from the file. It needs root on Linux, removes all that it made, and touches no container
// that it did not start. Its DNS is three seconds out of date. The play has these steps:
//
//   - The pods start while none of their names resolves. None may be ready or killed before init, and all are ready after it.
//   - Each of the Service's four names is called, by gRPC and HTTPS, and by HTTP without TLS.
//   - Each pod restarts on the same build at a new address, gated only on its probe, while two clients write through the
//     Service. No write may fail, be lost or be repeated, and no other pod may fail a probe.
//   - All pods are killed under load, and each starts at an address that another had. All must get ready by themselves,
//     with no write lost or repeated.
package kubernetes
