package view

import (
	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// Status is the cluster's health.
type Status struct {
	Cluster    string     `json:"cluster"`
	Healthy    bool       `json:"healthy"`
	Full       bool       `json:"full"`
	Controller Controller `json:"controller"`
	Nodes      uint32     `json:"nodes"`
	LiveNodes  uint32     `json:"live_nodes"`
	Shards     uint32     `json:"shards"`
	Problems   []string   `json:"problems"`
	Notes      []string   `json:"notes"`

	ClusterVersion     base.ClusterVersion `json:"cluster_version"`
	ClusterVersionHeld bool                `json:"cluster_version_held"`
}

// Controller names the nodes that run the controller.
type Controller struct {
	Leader string   `json:"leader"`
	Voters []string `json:"voters"`
}

// OfStatus returns the view of status.
func OfStatus(status *sharddpb.StatusResponse) Status {
	return Status{
		Cluster: status.GetCluster(), Healthy: status.GetHealthy(), Full: status.GetFull(),
		Controller: Controller{status.GetControllerLeader(), neverNull(status.GetControllerVoters())},
		Nodes:      status.GetNodes(), LiveNodes: status.GetLiveNodes(), Shards: status.GetShards(),
		Problems: neverNull(status.GetProblems()), Notes: neverNull(status.GetNotes()),
		ClusterVersion: base.ClusterVersionOf(status.GetClusterVersion()), ClusterVersionHeld: status.GetClusterVersionHeld(),
	}
}

// Node is one node.
type Node struct {
	ID       uint64   `json:"id"`
	Name     string   `json:"name"`
	Address  string   `json:"address"`
	Zone     string   `json:"zone"`
	Live     bool     `json:"live"`
	State    string   `json:"state"`
	Replicas uint32   `json:"replicas"`
	Leaders  uint32   `json:"leaders"`
	Machines []string `json:"machines"`
}

// OfNode returns the view of status.
func OfNode(status *sharddpb.NodeStatus) Node {
	n := status.GetNode()
	return Node{
		ID: n.GetId(), Name: n.GetName(), Address: n.GetAddress(), Zone: n.GetZone(),
		Live: status.GetLive(), State: status.GetState(), Replicas: status.GetReplicas(),
		Leaders: status.GetLeaders(), Machines: neverNull(n.GetMachines()),
	}
}
