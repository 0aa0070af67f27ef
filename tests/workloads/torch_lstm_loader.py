"""A cuDNN LSTM under autocast, fed by data-loader workers through a pinning thread."""

import torch

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
data = torch.utils.data.TensorDataset(torch.randn(96, 12, 32))
loader = torch.utils.data.DataLoader(data, batch_size=16, num_workers=2, pin_memory=True)
model = torch.nn.LSTM(32, 64, 2, batch_first=True).cuda()
optimizer = torch.optim.Adam(model.parameters(), fused=True)
for (batch,) in loader:
    optimizer.zero_grad()
    with torch.autocast("cuda"):
        loss = model(batch.cuda(non_blocking=True))[0].float().square().mean()
    loss.backward()
    optimizer.step()
    print(loss.item())
