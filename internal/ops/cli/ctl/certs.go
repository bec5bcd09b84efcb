package ctl

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/ops/cli"
)

const (
	authorityDays days = 3650
	holderDays    days = 365
	maxDays       days = 36500
)

// days is a flag for how long a certificate lasts.
type days int

func (d *days) Set(text string) error {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 1 || days(n) > maxDays {
		return fmt.Errorf("give a number of days from 1 to %d", maxDays)
	}
	*d = days(n)
	return nil
}

func (d *days) String() string { return strconv.Itoa(int(*d)) }
func (*days) Type() string     { return "int" }

func (d *days) fromNow() time.Time {
	return time.Now().UTC().AddDate(0, 0, int(*d)).Truncate(time.Second)
}

func (d *days) addFlag(cmd *cobra.Command) {
	cmd.Flags().Var(d, "days", "expire after `N` days")
}

type certificateView struct {
	Dir  string `json:"dir"`
	Name string `json:"name,omitempty"`
	Role string `json:"role,omitempty"`
	// Spaces has a limited certificate's roles, as ROLE:SPACE. It then has no Role.
	Spaces  []string  `json:"spaces,omitempty"`
	Expires time.Time `json:"expires"`
}

func (g *globals) certsCommand() *cobra.Command {
	return cli.Group(&cobra.Command{
		Use:   "certs",
		Short: "Make certificates for a cluster and its clients",
		Long: `Make certificates for a cluster and its clients. This needs no cluster, and overwrites no file.
Give the directory that 'certs node' or 'certs client' writes to --certs.`,
		Example: `  shardctl certs ca certs/ca
  shardctl certs node certs/n1 n1 --ca certs/ca --hosts n1.example.com,10.0.0.1
  shardctl certs client certs/admin alice --ca certs/ca --role admin`,
	}, g.authorityCommand(), g.nodeCertificateCommand(), g.clientCertificateCommand())
}

func (g *globals) authorityCommand() *cobra.Command {
	life := authorityDays
	cmd := &cobra.Command{
		Use:   "ca DIR",
		Short: "Make a cluster's certificate authority",
		Long: `Make a cluster's certificate authority: ca.crt and ca.key in DIR. Whoever has ca.key can give
themselves any role, and no node needs it.`,
		Example:           "  shardctl certs ca certs/ca",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: completeDirectory(cobra.NoFileCompletions),
		RunE: func(cmd *cobra.Command, args []string) error {
			v := certificateView{Dir: args[0], Expires: life.fromNow()}
			if v.Dir == "" {
				return errNoDirectory()
			}
			if err := certs.CreateAuthority(v.Dir, v.Expires); err != nil {
				return cannot(err, "make an authority")
			}
			return g.output(cmd).result(v, "wrote an authority to %s; it expires on %s", v.Dir, v.Expires.Format(time.DateOnly))
		},
	}
	life.addFlag(cmd)
	return cmd
}

func (g *globals) nodeCertificateCommand() *cobra.Command {
	var hosts cli.List
	cmd := g.issue(&cobra.Command{
		Use:     "node DIR NAME",
		Short:   "Make a node's certificate",
		Example: "  shardctl certs node certs/n1 n1 --ca certs/ca --hosts n1.example.com,10.0.0.1",
	}, func(_ *cobra.Command, request *certs.Request) error {
		request.Role, request.Hosts = certs.Node, hosts
		if len(hosts) == 0 {
			return errors.New("give --hosts: every name and IP address at which the node is dialled")
		}
		return nil
	})
	cmd.Flags().Var(&hosts, "hosts", "the names and IP addresses `H,H` at which the node is dialled (required)")
	return cmd
}

func (g *globals) clientCertificateCommand() *cobra.Command {
	var role string
	var spaces cli.List
	roles := []string{certs.Admin.String(), certs.Write.String(), certs.Read.String()}
	cmd := g.issue(&cobra.Command{
		Use:   "client DIR NAME",
		Short: "Make a client's certificate",
		Long: `Make a client's certificate. The role read runs queries and sees the cluster's state, write also
runs commands, and admin also changes the cluster.

With --spaces the role holds only in those spaces, and admin changes nothing of the layout. Write
ROLE:SPACE to give one of them another role.`,
		Example: `  shardctl certs client certs/shop shop --ca certs/ca --role write
  shardctl certs client certs/till till --ca certs/ca --role write --spaces orders,read:prices`,
	}, func(cmd *cobra.Command, request *certs.Request) (err error) {
		request.Role = certs.ParseRole(role)
		if request.Role == 0 || request.Role == certs.Node {
			return fmt.Errorf("give --role as one of %s", strings.Join(roles, ", "))
		}
		if cmd.Flags().Changed("spaces") {
			request.Identity, err = limitTo(spaces, request.Identity)
		}
		return err
	})
	cmd.Flags().Var(&spaces, "spaces", "limit the certificate to the spaces `S,S`, which need not exist yet")
	cmd.Flags().StringVar(&role, "role", "", "what the client may do: `"+strings.Join(roles, "|")+"` (required)")
	cli.CompleteFlag(cmd, "role", cobra.FixedCompletions(roles, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// limitTo returns an identity that has its role only in the spaces that --spaces lists.
func limitTo(spaces []string, id certs.Identity) (certs.Identity, error) {
	// An unset variable in a script must not yield a certificate for every space.
	if len(spaces) == 0 {
		return id, errors.New("--spaces is empty: name the spaces, or leave it out to allow them all")
	}
	var units []string
	for _, space := range spaces {
		if word, _, hasRole := strings.Cut(space, ":"); !hasRole {
			space = id.Role.String() + ":" + space
		} else if certs.ParseRole(word) == 0 {
			return id, fmt.Errorf("%.140q does not start with a role: give SPACE or ROLE:SPACE, as in read:prices", space)
		}
		units = append(units, space)
	}
	limited, err := certs.ParseIdentity(id.Name, units)
	if err != nil {
		return id, fmt.Errorf("the certificate %w", err)
	}
	return limited, nil
}

// issue completes a command whose arguments are a directory and a name. fill adds what its own flags say.
func (g *globals) issue(cmd *cobra.Command, fill func(*cobra.Command, *certs.Request) error) *cobra.Command {
	var caDir string
	life := holderDays
	cli.DirectoryVar(cmd.Flags(), &caDir, "ca", "sign with ca.crt and ca.key from `CADIR` (required)")
	life.addFlag(cmd)
	cmd.Args, cmd.ValidArgsFunction = cli.ArgsFromUse, completeDirectory(cobra.NoFileCompletions)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, request := args[0], certs.Request{Identity: certs.Identity{Name: strings.TrimSpace(args[1])}, Expires: life.fromNow()}
		switch {
		case dir == "":
			return errNoDirectory()
		case caDir == "":
			return cli.Usagef("give --ca: the directory that 'shardctl certs ca' wrote")
		}
		err := fill(cmd, &request)
		if err == nil {
			err = request.Check()
		}
		if err != nil {
			return cli.Usagef("%w", err)
		}
		expires, err := certs.Issue(dir, caDir, request)
		if err != nil {
			return cannot(err, "make a certificate for %q", request.Name)
		}
		v, rights := certificateView{Dir: dir, Name: request.Name, Role: request.Role.String(), Expires: expires}, "with the role"
		if request.Limited() {
			v.Role, v.Spaces, rights = "", request.Units(), "limited to"
		}
		return g.output(cmd).result(v, "wrote a certificate for %s, %s %s, to %s; it expires on %s",
			request.Name, rights, strings.Join(request.Units(), ", "), dir, expires.Format(time.DateOnly))
	}
	return cmd
}

func errNoDirectory() error { return cli.Usagef("DIR is empty: give a directory to write to") }
