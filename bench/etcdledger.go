package main

import (
	"cmp"
	"context"
	"strconv"

	etcd "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

// etcdLedger keeps each balance as a decimal number, and makes transfers with etcd's STM. One that
// meets no conflict takes two round trips: a read of both keys, and a conditional write of both.
type etcdLedger struct{ client *etcd.Client }

func (l etcdLedger) Transfer(ctx context.Context, from, to string, amount int64) error {
	_, err := concurrency.NewSTM(l.client, func(stm concurrency.STM) error {
		if err := etcdDeposit(stm, from, -amount); err != nil {
			return err
		}
		return etcdDeposit(stm, to, amount)
	}, concurrency.WithIsolation(concurrency.Serializable), concurrency.WithPrefetch(from, to), concurrency.WithAbortContext(ctx))
	return err
}

func (l etcdLedger) Balance(ctx context.Context, key string) (int64, error) {
	response, err := l.client.Get(ctx, key)
	if err != nil || len(response.Kvs) == 0 {
		return 0, err
	}
	return strconv.ParseInt(string(response.Kvs[0].Value), 10, 64)
}

func etcdDeposit(stm concurrency.STM, key string, amount int64) error {
	held, err := strconv.ParseInt(cmp.Or(stm.Get(key), "0"), 10, 64)
	if err != nil {
		return err
	}
	stm.Put(key, strconv.FormatInt(held+amount, 10))
	return nil
}
