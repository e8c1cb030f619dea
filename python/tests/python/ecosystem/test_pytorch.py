"""Real PyTorch tensors on the CPU."""

import numpy as np
import pytest

import docc

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def torch(extra):
    return extra("torch")


@docc.program
def scale(x, factor):
    x *= factor
    return x.T


@pytest.mark.parametrize("dtype", ["float16", "float32", "int64", "complex64"])
def test_a_tensor_is_written_in_place(torch, dtype):
    tensor = torch.arange(6).reshape(2, 3).to(getattr(torch, dtype))
    turned = scale(tensor, 2)
    assert tensor.tolist() == [[0, 2, 4], [6, 8, 10]]
    assert (type(turned), turned.dtype) == (np.ndarray, dtype)
    assert turned.ctypes.data == tensor.data_ptr() == torch.from_dlpack(turned).data_ptr()


def test_views_with_offsets_and_strides(torch):
    ours, theirs = torch.arange(24.0).reshape(4, 6), torch.arange(24.0).reshape(4, 6)
    for part in (lambda t: t[1:, 2:], lambda t: t.T, lambda t: t[:, 1::2], lambda t: t[2, 3]):
        scale(part(ours), 3)
        part(theirs).mul_(3)
        assert torch.equal(ours, theirs)


def test_a_tensor_that_changes_between_calls(torch):
    total, tensor = docc.program(lambda x: x.sum()), torch.ones(3)
    assert total(tensor) == 3
    assert total(tensor.resize_(100_000).fill_(2)) == 200_000
    with pytest.raises(docc.CompileError, match=r"argument 'x' has type Tensor.*detach"):
        total(tensor.requires_grad_())


def test_what_numpy_cannot_view_is_refused(torch):
    complex_numbers = torch.tensor([[1 + 2j, 3 + 4j]])
    scale(complex_numbers.imag, 1)
    for tensor, reason in [
        (complex_numbers.conj(), "conjugate"),
        (complex_numbers.conj().imag, "resolve_neg"),
        (torch.ones(2, dtype=torch.bfloat16), "dtype"),
        (torch.eye(2).to_sparse(), "strided"),
        (torch.ones(2, device="meta"), "meta"),
    ]:
        with pytest.raises(docc.CompileError, match=f"argument 'x' has type Tensor.*{reason}"):
            scale(tensor, 1)


def test_in_an_autograd_function(torch):
    cube, slope = docc.program(lambda x: x**3), docc.program(lambda x, g: 3 * x**2 * g)

    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return torch.from_dlpack(cube(x.detach()))

        @staticmethod
        def backward(context, gradient):
            return torch.from_dlpack(slope(context.saved_tensors[0].detach(), gradient))

    x = torch.linspace(-1, 2, 5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(Cube.apply, (x,))
