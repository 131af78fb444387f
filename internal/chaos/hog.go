package chaos

import (
	"archive/tar"
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/moby/moby/client"

	"github.com/agent99/agent99/internal/runbook/docker"
)

const hogFile = "agent99-cpu-hog"

// hogProgram returns a Linux program that deletes its own file and then loops for ever. A container
// may hold no shell and no other program, and this one is under 200 bytes.
func hogProgram(architecture string) ([]byte, error) {
	var machine elf.Machine
	var code []byte
	switch architecture {
	case "amd64":
		machine, code = elf.EM_X86_64, []byte{
			0x48, 0x8b, 0x7c, 0x24, 0x08, // mov rdi, [rsp+8]  argv[0]
			0xb8, 87, 0, 0, 0, // mov eax, 87  unlink
			0x0f, 0x05, // syscall
			0xeb, 0xfe, // jmp .
		}
	case "arm64":
		machine = elf.EM_AARCH64
		code, _ = binary.Append(nil, binary.LittleEndian, []uint32{
			0x92800c60, // mov x0, #-100  AT_FDCWD
			0xf94007e1, // ldr x1, [sp, #8]  argv[0]
			0xd2800002, // mov x2, #0
			0xd2800468, // mov x8, #35  unlinkat
			0xd4000001, // svc #0
			0x14000000, // b .
		})
	default:
		return nil, fmt.Errorf("the CPU hog runs on amd64 and arm64, not on %s", architecture)
	}
	const base, headerSize, segmentSize = 0x400000, 64, 56
	size := uint64(headerSize + segmentSize + len(code))
	program, err := binary.Append(nil, binary.LittleEndian, struct {
		header  elf.Header64
		segment elf.Prog64
	}{
		elf.Header64{
			Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
			Type:  uint16(elf.ET_EXEC), Machine: uint16(machine), Version: uint32(elf.EV_CURRENT),
			Entry: base + headerSize + segmentSize, Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: 1,
		},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: base, Filesz: size, Memsz: size, Align: 0x10000},
	})
	return append(program, code...), err
}

func (s subject) startHog(ctx context.Context, c docker.Container) error {
	image, err := s.API().ImageInspect(ctx, c.Image)
	if err != nil {
		return err
	}
	program, err := hogProgram(image.Architecture)
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	err = w.WriteHeader(&tar.Header{Name: hogFile, Mode: 0o755, Size: int64(len(program))})
	_, writeErr := w.Write(program)
	if err := errors.Join(err, writeErr, w.Close()); err != nil {
		return err
	}
	if _, err := s.API().CopyToContainer(ctx, c.ID, client.CopyToContainerOptions{DestinationPath: "/", Content: &archive}); err != nil {
		return err
	}
	process, err := s.API().ExecCreate(ctx, c.ID, client.ExecCreateOptions{User: "0", Cmd: []string{"/" + hogFile}})
	if err != nil {
		return err
	}
	_, err = s.API().ExecStart(ctx, process.ID, client.ExecStartOptions{Detach: true})
	return err
}

// hogged reports whether a hog runs in c. A container that has ended has no processes to list.
func (s subject) hogged(ctx context.Context, c docker.Container) bool {
	top, err := s.API().ContainerTop(ctx, c.ID, client.ContainerTopOptions{})
	return err == nil && slices.ContainsFunc(top.Processes, func(row []string) bool { return slices.Contains(row, "/"+hogFile) })
}
