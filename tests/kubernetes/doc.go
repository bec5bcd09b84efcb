// Package kubernetes tests deploy/kubernetes.yml without Kubernetes. It is a module of its own, so that shardd does not
// depend on Kubernetes' types, and it knows shardd only as an image.
//
// `make manifests` decodes the file strictly, and checks that its parts fit together. `make kubernetes` also plays the
// parts of the kubelet, the StatefulSet's controller, the cluster's DNS and the Service, with pods as Docker containers.
// It takes all that it can from the file. It needs root on Linux, removes all that it made, and touches no container
// that it did not start.
package kubernetes
