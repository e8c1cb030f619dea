"""Tracking a point from noisy positions, some missing, with a Kalman filter and smoother."""

import numpy as np

import docc


class KalmanFilter:
    def __init__(self, F, H, Q, R):
        self.F, self.H, self.Q, self.R = F, H, Q, R
        self.x = np.zeros(len(F))
        self.P = 10 * np.eye(len(F))
        self.log_likelihood = 0.0

    def predict(self):
        self.x = self.F @ self.x
        self.P = self.F @ self.P @ self.F.T + self.Q

    def update(self, z):
        residual = z - self.H @ self.x
        S = self.H @ self.P @ self.H.T + self.R
        try:
            S_inverse = np.linalg.inv(S)
        except np.linalg.LinAlgError:
            S_inverse = np.linalg.pinv(S)
        gain = self.P @ self.H.T @ S_inverse
        self.x = self.x + gain @ residual
        self.P = self.P - gain @ self.H @ self.P
        distance = residual @ S_inverse @ residual
        self.log_likelihood -= 0.5 * (distance + np.log(np.linalg.det(2 * np.pi * S)))


@docc.program
def smooth(tracker, positions):
    """Leaves the tracker at the last position, ready for more."""
    means, covariances = [], []
    for z in positions:
        tracker.predict()
        if not np.isnan(z).any():
            tracker.update(z)
        means.append(tracker.x)
        covariances.append(tracker.P)

    F, xs, Ps = tracker.F, np.array(means), np.array(covariances)
    for k in reversed(range(len(xs) - 1)):
        predicted = F @ Ps[k] @ F.T + tracker.Q
        C = Ps[k] @ F.T @ np.linalg.inv(predicted)
        xs[k] += C @ (xs[k + 1] - F @ xs[k])
        Ps[k] += C @ (Ps[k + 1] - predicted) @ C.T
    return xs


def constant_velocity(dt=0.1, noise=0.5):
    F = np.kron([[1, dt], [0, 1]], np.eye(2))
    Q = np.kron([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]], np.eye(2))
    return KalmanFilter(F, np.eye(2, 4), Q, noise * np.eye(2))


def main():
    positions = np.random.default_rng(0).normal(size=(2000, 2)).cumsum(axis=0)
    positions[::17] = np.nan
    ours, theirs = constant_velocity(), constant_velocity()
    track = smooth(ours, positions)
    np.testing.assert_allclose(track, smooth.py_func(theirs, positions), atol=1e-9)
    np.testing.assert_allclose(ours.log_likelihood, theirs.log_likelihood, rtol=1e-12)
    print(f"a track of {len(track)} states agrees with NumPy")


if __name__ == "__main__":
    main()
