const slider = document.getElementById("epoch");
function showFrame() {
  for (const part of document.querySelectorAll('[id^="frame-"]')) {
    part.style.display = part.id.split("-")[1] === slider.value ? "" : "none";
  }
  document.getElementById("caption").textContent = JSON.parse(slider.dataset.captions)[slider.value];
}
if (slider) {
  slider.addEventListener("input", showFrame);
  showFrame();
}
