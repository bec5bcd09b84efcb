package rpc

import (
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// leastRole is the table of who may call what. A method that is not in it gets zero, and under TLS
// nobody may call it.
func leastRole(method string) certs.Role {
	switch method {
	// Call and Stream carry commands too, and ask mayCommand about each.
	case sharddpb.Data_Hello_FullMethodName,
		sharddpb.Data_Locate_FullMethodName,
		sharddpb.Data_Call_FullMethodName,
		sharddpb.Data_Changes_FullMethodName,
		sharddpb.Data_Convert_FullMethodName,
		sharddpb.Data_Describe_FullMethodName,
		sharddpb.Data_Inspect_FullMethodName,
		sharddpb.Data_BeginExport_FullMethodName,
		sharddpb.Data_ReadExport_FullMethodName,
		sharddpb.Data_KeepExport_FullMethodName,
		sharddpb.Data_Scan_FullMethodName,
		sharddpb.Data_Stream_FullMethodName,
		sharddpb.Admin_Status_FullMethodName,
		sharddpb.Admin_ListNodes_FullMethodName,
		sharddpb.Admin_ListMachines_FullMethodName,
		sharddpb.Admin_ListSpaces_FullMethodName,
		sharddpb.Admin_ListShards_FullMethodName,
		sharddpb.Admin_ListReplicas_FullMethodName,
		sharddpb.Admin_ListOperations_FullMethodName,
		sharddpb.Admin_GetBalancer_FullMethodName,
		sharddpb.Admin_ListBars_FullMethodName,
		sharddpb.Admin_ListCallStats_FullMethodName,
		sharddpb.Admin_ListMessages_FullMethodName,
		grpc_health_v1.Health_Check_FullMethodName,
		grpc_health_v1.Health_List_FullMethodName,
		grpc_health_v1.Health_Watch_FullMethodName,
		grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName,
		grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName:
		return certs.Read

	// A transaction locks keys, even if it only reads them.
	case sharddpb.Data_Transact_FullMethodName:
		return certs.Write

	// Import asks for the admin role too, if it runs no command.
	case sharddpb.Data_Import_FullMethodName:
		return certs.Write

	// A log shows arguments that no query need reveal, and Verify writes to logs.
	case sharddpb.Admin_ReadLog_FullMethodName,
		sharddpb.Admin_Verify_FullMethodName,
		sharddpb.Admin_Init_FullMethodName,
		sharddpb.Admin_Recover_FullMethodName,
		sharddpb.Admin_CreateSpace_FullMethodName,
		sharddpb.Admin_SetSpace_FullMethodName,
		sharddpb.Admin_DropSpace_FullMethodName,
		sharddpb.Admin_Split_FullMethodName,
		sharddpb.Admin_Merge_FullMethodName,
		sharddpb.Admin_Move_FullMethodName,
		sharddpb.Admin_Transfer_FullMethodName,
		sharddpb.Admin_ChangeNode_FullMethodName,
		sharddpb.Admin_CancelOperation_FullMethodName,
		sharddpb.Admin_ListBlueprints_FullMethodName,
		sharddpb.Admin_Cut_FullMethodName,
		sharddpb.Admin_KeepCut_FullMethodName,
		sharddpb.Admin_Export_FullMethodName,
		sharddpb.Admin_SettleMessage_FullMethodName,
		sharddpb.Admin_Restore_FullMethodName,
		sharddpb.Admin_Load_FullMethodName,
		sharddpb.Admin_Upgrade_FullMethodName,
		sharddpb.Admin_Rebuild_FullMethodName,
		sharddpb.Admin_Unpin_FullMethodName,
		sharddpb.Admin_LiftBar_FullMethodName,
		sharddpb.Admin_SetBalancer_FullMethodName:
		return certs.Admin

	case pb.Peer_Frames_FullMethodName,
		pb.Peer_Snapshot_FullMethodName,
		pb.Peer_RebuildShard_FullMethodName,
		pb.Peer_Gossip_FullMethodName,
		pb.Recovery_Survey_FullMethodName,
		pb.Recovery_Halt_FullMethodName,
		pb.Recovery_Refound_FullMethodName,
		pb.Peer_PinShard_FullMethodName,
		pb.Peer_Digest_FullMethodName:
		return certs.Node
	}
	return 0
}
