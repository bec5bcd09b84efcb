package main

import "slices"

// story is one of the simulator's directed scenarios, seeds its fixed random runs, and script a file
// of the core's.
func story(name string) check  { return check{"internal/sim", "^Test" + name} }
func seeds() check             { return check{"internal/sim", "^TestFixedSeeds$"} }
func script(file string) check { return check{"internal/raft", "^TestScripts$/^" + file + "$"} }

// applier is one of the tests of a single shard's state.
func applier(name string) check { return check{"internal/apply", "^Test" + name} }

func mutants() []mutant {
	return slices.Concat(
		raftMutants(),
		backupMutants(),
		recoveryMutants(),
		shardMutants(),
		closingMutants(),
		onceMutants(),
		memoryMutants(),
		effectMutants(),
		mergeMutants(),
		upgradeMutants(),
		schemaMutants(),
		sleepMutants(),
		errandMutants(),
		securityMutants(),
		leaseMutants(),
		lineageMutants(),
		timeMutants(),
		formatMutants(),
		fsmMutants(),
		divergenceMutants(),
		trialMutants(),
		nameMutants(),
		progressMutants(),
		gapMutants(),
		fullDiskMutants(),
		barMutants(),
		speedMutants(),
		messageMutants(),
		importMutants(),
		transactionMutants(),
		cutMutants(),
		changeMutants(),
	)
}
